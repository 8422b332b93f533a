# Your own files. Each is a path, a list of paths or a glob; docs/data.md gives the columns.
name: files
interactions: null
item_text: null
item_features: null
domains: {}             # +data.domains.books=books.csv
threshold: null         # the lowest rating that counts as a positive; null: every row does
vocabulary_size: 50000  # the most frequent words are kept; null keeps all
stop_words: english     # english, a list, a file of words, or null
genres: null            # the genre split keeps these genres, and the users active in all of them
encoding: utf-8
