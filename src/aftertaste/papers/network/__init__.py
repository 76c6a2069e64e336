"""The network of who chose what, as Zhang and Zeng (2012) measure it.

the analysis     `analysis`, with `decision`, `tables` and the paper's `claims`
its statistics   `taste_diversity` and `inter_similarity`, listed in `registry`
four-cycles      `similarity` counts them by `cycles_tiles` or `cycles_wedges`, `sampling`
                 for some nodes only, and `link_cycles` for each link
"""
