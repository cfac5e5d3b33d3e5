"""The scores' names in records. Importing this imports no library."""

from secli.errors import unknown_name

REFERENCE_METRICS = (
    *("pesq", "pesq_nb", "stoi", "estoi"),
    *("si_snr", "si_snri", "seg_snr"),
    *("csig", "cbak", "covl"),
)
DNSMOS_METRICS = ("dnsmos_sig", "dnsmos_bak", "dnsmos_ovrl")
ERROR_RATES = {
    "wer": ("word_errors", "reference_words"),
    "cer": ("character_errors", "reference_characters"),
}
"""The fields that hold each rate's numerator and denominator."""
_ALL = (*REFERENCE_METRICS, "lost", *DNSMOS_METRICS)
METRICS = (*_ALL, *ERROR_RATES)
LOWER_IS_BETTER = ("lost", *ERROR_RATES)
DEFAULT_ASR = "openai/whisper-base"
NOISY_PREFIX = "noisy_"
"""Before a metric's name: the score of the input from which `enhanced` was made."""

_GROUPS = {"all": _ALL, "dnsmos": DNSMOS_METRICS} | {name: (name,) for name in METRICS}


def parse_metrics(text: str) -> tuple[str, ...]:
    """The metrics of a list such as 'pesq,stoi,dnsmos'."""
    names = [name.strip().lower().replace("-", "_") for name in text.strip(", ").split(",")]
    for name in names:
        if name not in _GROUPS:
            raise unknown_name("metric", name, _GROUPS)
    return tuple(dict.fromkeys(metric for name in names for metric in _GROUPS[name]))
