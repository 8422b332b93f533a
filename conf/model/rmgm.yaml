# Rating-matrix generative model (Li, Yang and Xue, 2009): all domains share the blocks' ratings.
defaults: [mixture, _self_]
name: rmgm
about: {summary: All domains share soft cluster ratings, style: collective, strategy: constraint, plain: mixture, weight: source_weight, shuffle: values}
needs:
  "another domain with ratings, which need share nothing": [domains.*]

source_weight: 0.5

knowledge:
  user_start: {data: [interactions, domains.*], weight: "${model.source_weight}"}
  item_start: {data: [interactions, domains.*], weight: "${model.source_weight}"}
terms:
  sources: {part: mixture, data: domains.*, users: U, table: B, items: V, weight: "${model.source_weight}"}
