"""Latitude and longitude, wherever a position can be."""

import numpy as np
import pytest
from bare_sites import FORM, read_survey, site_of

from trackdown import InputError
from trackdown.tracking import Sensor
from trackdown.tracking.calibration.sensor_tables import read_sensors
from trackdown.tracking.reading.logs import read_log
from trackdown.tracking.sites.projection import Projection

pytestmark = pytest.mark.usefixtures("without_laws")

OSLO = Projection(10, 60)
LON, LAT = [10, 10.001, 10], [60, 60, 60.001]
# At 60 degrees north on WGS 84, a degree of longitude is 55,800 m and one of latitude 111,412 m.
METRES = [[0, 0], [55.8, 0], [0, 111.412]]
GPS = Sensor("unit", kind="fix")


def test_the_projection_and_its_inverse():
    np.testing.assert_allclose(np.transpose(OSLO.to_metres(LON, LAT)), METRES, atol=0.002)
    np.testing.assert_allclose(OSLO.to_degrees(*np.transpose(METRES)), [LON, LAT], atol=1e-7, rtol=0)
    assert np.isnan(OSLO.to_metres([np.nan], [60])).all()


def test_a_site_on_the_date_line():
    rows = {"sensor": ["a", "b"], "lon": [179.9995, -179.9995], "lat": [60, 60]}
    one, other = read_sensors(rows, "range", None, FORM).sensors
    assert other.x - one.x == pytest.approx(55.8, abs=0.01)


def test_sensors_and_surveys_make_their_own_projection():
    table = read_sensors({"sensor": list("abc"), "Longitude": LON, "Latitude": LAT}, "signal", None, FORM)
    survey = read_survey({"sensor": "a", "rssi": -60, "lng": LON, "lat": LAT}, None, FORM)
    assert table.projection == survey.projection == OSLO
    np.testing.assert_allclose([(each.x, each.y) for each in table.sensors], METRES, atol=0.002)
    np.testing.assert_allclose(sorted(survey.readings.truth.tolist()), sorted(METRES), atol=0.002)


@pytest.mark.parametrize(
    ("columns", "sensors"),
    [
        ({"lon": LON, "lat": LAT, "speed": 1.5}, [GPS]),
        ({"sensor": "unit", "longitude": LON, "latitude": LAT}, [GPS]),
        ({"gps_lon": LON, "gps_lat": LAT}, [GPS]),
        ({"sensor": "unit", "fix_lon": LON, "fix_lat": LAT}, [GPS, Sensor("a")]),
        ({"unit_lon": LON, "unit_lat": LAT}, [GPS, Sensor("a")]),
    ],
)
def test_fixes(columns, sensors):
    readings = read_log({"time": [0, 1, 2], **columns}, site_of(sensors, projection=OSLO), FORM).readings
    np.testing.assert_allclose(np.column_stack([readings.values, readings.second_values]), METRES, atol=0.002)
    assert np.isnan(readings.truth).all()


def test_true_positions_and_lost_fixes():
    log = {"time": [0, 1, 2], "lon": [10, 0, 10], "lat": [60, 0, 60], "true_lon": LON, "true_lat": LAT}
    readings = read_log(log, site_of([GPS], projection=OSLO), FORM).readings
    np.testing.assert_allclose(readings.truth, METRES[::2], atol=0.002)


@pytest.mark.parametrize(
    ("lon", "lat", "projection", "message"),
    [
        (LON, LAT, None, "in degrees, and the site is not"),
        (LAT, LON, OSLO, "swap 'lon' and 'lat'"),
        (35.7, 139.7, OSLO, "swapped with the longitude"),
        (1000.0, 6000.0, OSLO, "not in decimal degrees"),
        ([10, None, 10], LAT, OSLO, "row 1, longitude: is empty"),
    ],
)
def test_degrees_that_are_refused(lon, lat, projection, message):
    log = {"time": [0, 1, 2], "sensor": "a", "rssi": -60, "lon": lon, "lat": lat}
    with pytest.raises(InputError, match=message):
        read_log(log, site_of([Sensor("a")], projection=projection), FORM)
    with pytest.raises(InputError, match=message):
        read_survey(log, [Sensor("a")], FORM, projection=projection)
