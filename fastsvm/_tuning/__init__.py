"""SVCCV and SVRCV: estimators that choose their own C, gamma and epsilon."""
