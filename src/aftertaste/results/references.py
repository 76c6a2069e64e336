"""The works that a methods paragraph cites."""

from collections.abc import Callable

# Takes a reference, and returns its mark in the text, such as "[2]".
Cite = Callable[[str], str]

MEMORY_PAPER = (
    "L. Hou, X. Pan, Q. Guo and J.-G. Liu, Memory effect of the online user preference, "
    "Scientific Reports 4, 6560 (2014)."
)
PATTERNS_PAPER = (
    "C.-J. Zhang and A. Zeng, Behavior patterns of online users and the effect on information "
    "filtering, Physica A 391, 1822–1830 (2012)."
)
MAX_T = "P. H. Westfall and S. S. Young, Resampling-Based Multiple Testing, Wiley (1993)."
HOLM = (
    "S. Holm, A simple sequentially rejective multiple test procedure, Scandinavian Journal of "
    "Statistics 6, 65–70 (1979)."
)
POWER_LAWS = (
    "A. Clauset, C. R. Shalizi and M. E. J. Newman, Power-law distributions in empirical data, "
    "SIAM Review 51, 661–703 (2009)."
)
HYBRID = (
    "T. Zhou et al., Solving the apparent diversity-accuracy dilemma of recommender systems, PNAS"
    " 107, 4511–4515 (2010)."
)
EASE = "H. Steck, Embarrassingly shallow autoencoders for sparse data, WWW (2019)."
XSWAP = (
    "M. Zietz et al., The probability of edge existence due to node degree: a baseline for "
    "network-based predictions, GigaScience 13, giae001 (2024)."
)
FALSE_DISCOVERIES = (
    "Y. Benjamini and Y. Hochberg, Controlling the false discovery rate, Journal of the Royal "
    "Statistical Society B 57, 289–300 (1995)."
)
