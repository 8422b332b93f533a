# Plays, friends and tags (Cantador, Brusilovsky and Kuflik, 2011).
defaults: [files, _self_]
name: lastfm
