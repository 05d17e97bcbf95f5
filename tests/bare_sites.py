"""What the tests of reading share. They need no laws, so a site is only what reading asks of one."""

from types import SimpleNamespace

import numpy as np

from trackdown.tracking import LogFormat
from trackdown.tracking.reading.logs import open_table
from trackdown.tracking.reading.surveys import survey_of

FORM = LogFormat()


def site_of(sensors, floors=(), projection=None):
    return SimpleNamespace(
        sensors=tuple(sensors), floors=floors, projection=projection, motion=SimpleNamespace(speed=1)
    )


def read_survey(data, sensors, form, **options):
    return survey_of(open_table(data, form), data, sensors, form, **options)


def assert_same_readings(one, other):
    for name, values in vars(one).items():
        np.testing.assert_allclose(values, getattr(other, name), rtol=1e-12, atol=1e-6, err_msg=name)
