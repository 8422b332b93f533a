# Matrix factorisation with biases: Σ (r - link(b_u + b_i + u·v))²/2 + the penalty.
defaults: [shared/factors@_here_, shared/shrink@_here_, shared/task@_here_, _self_]
name: mf
about: {summary: Matrix factorisation with biases}

link: identity  # or sigmoid, which bounds the predictions

terms:
  fit: {link: "${model.link}"}
