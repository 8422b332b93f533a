# Collective matrix factorisation (Singh and Gordon, 2008): every relation shares U or V.
defaults: [mf, _self_]
name: cmf
about: {summary: Every relation shares the factors, style: collective, strategy: constraint, plain: mf, weight: [source_weight, side_weight], shuffle: ids}
needs:
  "features, a graph, tags, other feedback, or a domain that shares users or items": ["*_features", "*_graph", "*_tags", feedback.*, domains.*@any]

loss: squared         # of the ratings; or logistic, or poisson
source_weight: 0.2    # of other domains
side_weight: 2        # of features, graphs, tags and other feedback
side_loss: all_pairs  # squared over all entries; or logistic, or poisson
side_penalty: 40

relations:
  user_side: {part: profile, like: interactions, side: users, histories: ratings, data: [user_features, user_graph, user_tags, feedback.*]}
  item_side: {part: profile, like: interactions, side: items, histories: ratings, data: [item_features, item_graph, item_tags, feedback.*]}
blocks:
  P: {rows: user_side, width: U, bias: true, init: zeros}
  Q: {rows: item_side, width: V, bias: true, init: zeros}
terms:
  fit: {loss: "${model.loss}"}
  sources:
    part: feedback
    data: domains.*@any
    rule: ${model.terms.fit.rule}
    task: ${model.task}
    loss: ${model.loss}
    link: ${model.link}
    observed: ${model.observed_weight}
    unobserved: ${model.unobserved_weight}
    weight: ${model.source_weight}
  shrink_sources: {part: shrink, data: domains.*@any, left: U, right: V, penalty: "${model.penalty}", power: "${model.penalty_power}", weight: "${model.source_weight}"}
  users: {part: "${model.side_loss}", data: user_side, rule: {part: dot, left: U, right: P, intercepts: true}, weight: "${model.side_weight}"}
  items: {part: "${model.side_loss}", data: item_side, rule: {part: dot, left: V, right: Q, intercepts: true}, weight: "${model.side_weight}"}
  shrink_user_side: {part: anchor, block: P, weight: "${model.side_penalty}"}
  shrink_item_side: {part: anchor, block: Q, weight: "${model.side_penalty}"}
plan:
  - {solve: U, by: cg}
  - {solve: V, by: cg}
  - {solve: P, by: cg}
  - {solve: Q, by: cg}
