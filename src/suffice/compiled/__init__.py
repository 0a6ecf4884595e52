"""What every compiled loop shares: the compiler and its cache, short vectors, and the highest plane."""
