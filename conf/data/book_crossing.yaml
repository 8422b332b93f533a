# Ziegler et al., 2005, in the subset of da Costa.
defaults: [files, _self_]
name: book_crossing
source: views  # or movielens: MovieLens 100K as a domain that shares nothing
