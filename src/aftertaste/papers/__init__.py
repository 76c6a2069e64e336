"""The two papers: `memory` in users' sequences, and the patterns of the bipartite `network`.

Each package has its paper's statistics, and in `claims` what the paper says of them. `tails` fits
the power laws that the first one reports.
"""
