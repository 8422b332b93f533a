# SWB topics: LDA with two more routes, for a document's special words and the corpus background.
defaults: [lda, _self_]

special_prior: 0.0001   # β1; smaller values make fewer words special
background_prior: 0.01  # β2
switch_prior: 0.3       # γ
background_share: 0.2   # the share of tokens that the background starts with
background_pull: 0.8    # how far each document is held to that share; 0 is the published model

knowledge:
  topics:
    part: swb
    special_prior: ${model.special_prior}
    background_prior: ${model.background_prior}
    switch_prior: ${model.switch_prior}
    background_share: ${model.background_share}
    background_pull: ${model.background_pull}
