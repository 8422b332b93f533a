accelerator: auto       # auto, cpu or gpu; auto uses a CUDA GPU where there is one
devices: auto           # processes on each machine, one for each GPU; auto is 1, or what torchrun started
num_nodes: auto         # machines; auto is 1, or what torchrun started
patience: null          # stop this many epochs after the best on the validation part, and keep that one
checkpoint_seconds: 30  # a fit saves after the first epoch or topic sweep that ends this much later
