# Each item is its LDA topic proportions.
defaults: [shared/content@_here_, topics/lda@_here_, _self_]
name: lda
about: {summary: Items as their LDA topics, style: adaptive, strategy: rule, plain: pmf, shuffle: ids}
