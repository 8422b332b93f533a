# Each item is its LDA topic proportions.
defaults: [shared/content@_here_, topics/lda@_here_, _self_]
name: lda
