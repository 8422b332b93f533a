# Ratings and trust (Guo, Zhang and Yorke-Smith, 2013).
defaults: [files, _self_]
name: filmtrust
