"""Other people's pretrained networks: describing, finding and running them."""
