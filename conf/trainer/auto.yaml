accelerator: auto       # auto, cpu or gpu; auto uses a CUDA GPU where there is one
devices: 1
checkpoint_seconds: 30  # a fit saves after the first epoch or topic sweep that ends this much later
