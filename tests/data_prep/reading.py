from collections import Counter

from charbert_tf.settings.data import CorpusSettings
from data_prep.corpus import read_documents


def pieces(*paths, skipped=None, **flags):
    return list(read_documents(paths, CorpusSettings(**flags), Counter() if skipped is None else skipped))


def read(*paths, **flags):
    return [document.sentences("en") for document in pieces(*paths, **flags)]


def paragraphs(*paths, **flags):
    return [document.plain_passages() for document in pieces(*paths, **flags)]


def pubmed(abstract, prologue=""):
    record = f"<ArticleTitle>T</ArticleTitle><Abstract><AbstractText>{abstract}</AbstractText></Abstract>"
    return f"{prologue}<PubmedArticleSet>\n<PubmedArticle>{record}</PubmedArticle>\n</PubmedArticleSet>"
