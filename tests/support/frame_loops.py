"""CSIG, CBAK and COVL a frame at a time, as the usual scripts have them.

The reference for secli's array versions in tests, and the baseline that they are timed against.
"""

import numpy as np
from scipy.linalg import toeplitz

WINDOW = 0.5 * (1 - np.cos(2 * np.pi * np.arange(1, 481) / 481))
EPSILON = 2.0**-52


def _band_filters():
    centre, bins = 50.0, np.arange(512)
    for _ in range(25):
        width = max(70, 0.537025 * centre**0.79)
        gains = 70 / width * np.exp(-11 * ((bins - int(0.064 * centre)) / (0.064 * width)) ** 2)
        yield np.where(gains > np.exp(-30 / 4.606), gains, 0)
        centre += width


FILTERS = np.array(list(_band_filters()))


def _predictor(frame):
    lags = np.array([frame[: 480 - lag] @ frame[lag:] for lag in range(17)])
    coefficients, error = np.zeros(17), lags[0]
    coefficients[0] = 1
    for order in range(1, 17):
        reflection = -(coefficients[:order] @ lags[order:0:-1]) / error
        coefficients[: order + 1] += reflection * coefficients[order::-1]
        error *= 1 - reflection**2
    return coefficients, lags


def _slopes_and_weights(frame):
    power = np.abs(np.fft.rfft(frame, 1024)[:512]) ** 2
    energies = 10 * np.log10(np.maximum(FILTERS @ power, 1e-10))
    slopes, peaks = np.diff(energies), np.zeros(24)
    for band in range(24):
        other = band
        if slopes[band] > 0:
            while other < 24 and slopes[other] > 0:
                other += 1
            peaks[band] = energies[other - 1]
        else:
            while other >= 0 and slopes[other] <= 0:
                other -= 1
            peaks[band] = energies[other + 1]
    return slopes, 20 / (20 + energies.max() - energies[:-1]) / (1 + peaks - energies[:-1])


def frame_measures(clean, estimate):
    """Segmental SNR, LLR and WSS."""
    snr, llr, wss = [], [], []
    for start in range(0, (len(clean) - 480) // 120 * 120, 120):
        meant, heard = (x[start : start + 480] * WINDOW for x in (clean, estimate))
        ratio = meant @ meant / ((meant - heard) @ (meant - heard) + EPSILON)
        snr.append(min(max(10 * np.log10(ratio + EPSILON), -10), 35))
        (own, lags), (other, _) = _predictor(meant), _predictor(heard)
        matrix = toeplitz(lags)
        llr.append(np.log((other @ matrix @ other) / (own @ matrix @ own)))
        (slopes, weights), (heard_slopes, heard_weights) = map(_slopes_and_weights, (meant, heard))
        weights = weights + heard_weights
        wss.append(weights @ (slopes - heard_slopes) ** 2 / weights.sum())
    kept = round(0.95 * len(llr))
    return np.mean(snr), np.mean(sorted(llr)[:kept]), np.mean(sorted(wss)[:kept])


def composites(clean, estimate, pesq):
    snr, llr, wss = frame_measures(clean, estimate)
    scores = {
        "csig": 3.093 - 1.029 * llr + 0.603 * pesq - 0.009 * wss,
        "cbak": 1.634 + 0.478 * pesq - 0.007 * wss + 0.063 * snr,
        "covl": 1.594 + 0.805 * pesq - 0.512 * llr - 0.007 * wss,
    }
    return {name: float(np.clip(score, 1, 5)) for name, score in scores.items()}
