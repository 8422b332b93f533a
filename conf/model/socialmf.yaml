# SocialMF (Jamali and Ester, 2010): a user's factors stay near the mean of those they trust.
defaults: [mf, shared/social@_here_, _self_]
name: socialmf
about: {summary: A user near the mean of those they trust, style: integrative, strategy: regulariser, plain: mf, weight: social_weight, shuffle: ids}

social_weight: 3

relations:
  trust: {part: row_shares, data: user_graph}
terms:
  social: {part: neighbour_mean, block: U, data: trust, weight: "${model.social_weight}"}
