# Codebook transfer (Li, Yang and Xue, 2009): the target's clusters take another domain's codebook.
defaults: [cocluster, _self_]
name: cbt
about: {summary: Clusters under another domain's codebook, style: adaptive, strategy: constraint, plain: cocluster, shuffle: values}
needs:
  "another domain with ratings, which need share nothing": [domains.*]

knowledge:
  codebook: {data: [domains.*]}
