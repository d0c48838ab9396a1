"""What cgtui keeps on disk: forms, originals and captures."""
