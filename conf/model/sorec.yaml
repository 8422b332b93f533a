# SoRec (Ma, Yang, Lyu and King, 2008): the user factors also explain the edges of a trust graph.
defaults: [mf, shared/social@_here_, _self_]
name: sorec
about: {summary: Trust factorised with the ratings, style: collective, strategy: constraint, plain: mf, weight: social_weight, shuffle: ids}

social_weight: 0.4
trust_penalty: 3
non_edges: true  # also fit a sample of the missing edges, as 0; the paper fits the edges alone

relations:
  trust: {part: trust, data: user_graph}
blocks:
  Z: {rows: users, width: U, spread: 0.3}
terms:
  social: {part: squared, data: trust, zeros: "${model.non_edges}", link: sigmoid, rule: {part: dot, left: U, right: Z}, weight: "${model.social_weight}"}
  shrink_trust: {part: anchor, block: Z, weight: "${model.trust_penalty}"}
plan:
  - {solve: U, by: cg}
  - {solve: V, by: cg}
  - {solve: Z, by: cg}
