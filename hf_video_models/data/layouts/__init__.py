"""A small reader for each kind of annotation file. All yield `Annotation` rows."""
