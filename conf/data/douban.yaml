# Ratings of music and books (Zhu et al., 2019).
defaults: [files, _self_]
name: douban
target: music  # or books; the other is the source
