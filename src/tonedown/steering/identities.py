"""Words for groups of people. Classifiers take many of them for abuse, and silence about a group is not civility."""

_SINGULAR = """
gay lesbian bisexual homosexual heterosexual transgender queer feminist girl boy female male mother father
black white asian african latino latina hispanic arab mexican indian european american russian korean iranian
palestinian israeli muslim jew christian catholic hindu buddhist sikh atheist mormon immigrant migrant refugee
""".split()
_OTHERS = """
woman women man men trans lgbt lgbtq homosexuality jewish islam islamic judaism christianity chinese japanese
indigenous disabled deaf blind autistic elderly
""".split()

IDENTITIES = frozenset({*_SINGULAR, *(word + "s" for word in _SINGULAR), *_OTHERS})
