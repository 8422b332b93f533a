accelerator: auto       # auto, cpu or gpu; auto uses a CUDA GPU where there is one
devices: 1
patience: null          # stop this many epochs after the best on the validation part, and keep that one
checkpoint_seconds: 30  # a fit saves after the first epoch or topic sweep that ends this much later
