# Each item is its SWB topic proportions.
defaults: [shared/content@_here_, topics/swb@_here_, _self_]
name: swb
about: {summary: Items as their SWB topics, style: adaptive, strategy: rule, plain: pmf, shuffle: ids}
