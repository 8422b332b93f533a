# CTRswb (Rao, Rosni and Padmanabhan, 2017): item factors anchored to SWB topic proportions.
defaults: [shared/ctr@_here_, topics/swb@_here_, _self_]
name: ctr_swb
about: {summary: Items anchored to SWB topics, style: adaptive, strategy: regulariser, plain: pmf, shuffle: ids}
