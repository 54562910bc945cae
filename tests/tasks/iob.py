def well_formed(tags):
    """Valid IOB2: an I- tag that continues no entity becomes a B- tag."""
    return [
        f"B{tag[1:]}" if tag.startswith("I") and before[2:] != tag[2:] else tag
        for before, tag in zip(["O", *tags], tags, strict=False)
    ]
