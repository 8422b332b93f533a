# Each item is its SWB topic proportions.
defaults: [shared/content@_here_, topics/swb@_here_, _self_]
name: swb
