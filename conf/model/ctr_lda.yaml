# Collaborative topic regression (Wang and Blei, 2011): item factors anchored to LDA proportions.
defaults: [shared/ctr@_here_, topics/lda@_here_, _self_]
name: ctr_lda
about: {summary: Items anchored to LDA topics, style: adaptive, strategy: regulariser, plain: pmf, shuffle: ids}
