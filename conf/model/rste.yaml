# Social trust ensemble (Ma, King and Lyu, 2009): a user's taste is mixed with that of those they trust.
defaults: [mf, shared/social@_here_, _self_]
name: rste
about: {summary: A user mixed with those they trust, style: integrative, strategy: rule, plain: mf, weight: social_weight, shuffle: ids}

social_weight: 0.2  # 1 - α, the share of the trusted users

relations:
  trust: {part: row_shares, data: user_graph}
terms:
  fit:
    rule:
      left: {part: mix, table: U, graph: trust, share: "${model.social_weight}"}
