# Ratings in context (Zheng, Mobasher and Burke, 2015).
defaults: [files, _self_]
name: depaulmovie
