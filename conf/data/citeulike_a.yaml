# Wang and Blei, KDD 2011; Wang, Chen and Li, IJCAI 2013. Read from $XFER_REC_DATA/citeulike-a.
defaults: [files, _self_]
name: citeulike_a
text: abstracts  # or titles
