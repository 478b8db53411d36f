"""What a user's model can do, with one file for each library."""
