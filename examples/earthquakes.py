"""Do major earthquakes come in active and quiet periods? Fit Poisson HMMs to the yearly counts.

The counts, for 1900 to 2006, are the series in Zucchini, MacDonald and Langrock, "Hidden Markov Models for
Time Series". Give a file name to save a picture.
"""

import sys

import numpy as np

import trackdown as td

COUNTS = np.array([
    13, 14, 8, 10, 16, 26, 32, 27, 18, 32, 36, 24, 22, 23, 22, 18, 25, 21, 21, 14, 8, 11, 14, 23, 18, 17, 19,
    20, 22, 19, 13, 26, 13, 14, 22, 24, 21, 22, 26, 21, 23, 24, 27, 41, 31, 27, 35, 26, 28, 36, 39, 21, 17, 22,
    17, 19, 15, 34, 10, 15, 22, 18, 15, 20, 15, 22, 19, 16, 30, 27, 29, 23, 20, 16, 21, 21, 25, 16, 18, 15, 18,
    14, 10, 15, 8, 15, 6, 11, 8, 7, 18, 16, 13, 12, 13, 20, 15, 16, 12, 18, 15, 16, 13, 15, 16, 11, 11,
])  # fmt: skip

fits = [td.hmm.learn(COUNTS, n_states=n, emission=td.hmm.Poisson) for n in (1, 2, 3, 4)]
for fit in fits:
    rates = np.sort(fit.model.emission.rates).round(1)
    print(f"log-likelihood {fit.log_likelihood:.4f}, AIC {fit.aic:.1f}, BIC {fit.bic:.1f}, rates {rates}")

best = min(fits, key=lambda fit: fit.aic).model
mean, variance = best.forecast_observations(best.filter(COUNTS).beliefs[-1])
print(f"AIC prefers {best.n_states} states. For 2007 they expect {mean[0]:.1f} ± {variance[0] ** 0.5:.1f}.")

if __name__ == "__main__" and len(sys.argv) > 1:
    from matplotlib import pyplot

    names = [f"{rate:.0f} a year" for rate in best.emission.rates]
    named, years = td.HMM(best.start, best.transition, best.emission, states=names), np.arange(1900, 2007)
    figure, (top, bottom) = pyplot.subplots(2, figsize=(8, 4.5), sharex=True, layout="constrained")
    td.plot.decoded(COUNTS, named.viterbi(COUNTS), times=years, ax=top).set(ylabel="Major earthquakes")
    td.plot.beliefs(named.smooth(COUNTS), times=years, ax=bottom)
    figure.savefig(sys.argv[1])
