# Ratings with user and film features (Harper and Konstan, 2015).
defaults: [files, _self_]
name: movielens_100k
