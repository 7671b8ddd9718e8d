"""One model in another form. This lies below the estimators, and imports none of them."""
