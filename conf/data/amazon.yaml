# Food and kitchen purchases (McAuley et al., 2015), as prepared by Xin et al., 2025.
defaults: [files, _self_]
name: amazon
target: food  # or kitchen; the other is the source
