"""CTRswb on a generated bookshop: topics, scores beside a baseline, and new books for readers."""

from xfer_rec import Dataset, Recommender
from xfer_rec.cli.display import show_table
from xfer_rec.cli.serve import show_topics
from xfer_rec.data.generated import THEMES, generate_catalogue

SHOWN = ["recall@20", "precision@10", "ndcg@10"]


def main() -> None:
    shop = generate_catalogue()
    saves, titles = shop["interactions"], shop["item_text"].set_index("item_id")["title"]
    data = Dataset(interactions=saves, item_text=shop["item_text"])
    print(
        f"A generated bookshop: {len(titles):,} books, {len(saves):,} saves. Nothing in it is real."
    )

    model = Recommender("ctr_swb", factors=len(THEMES)).fit(data)
    print("\n1. SWB divides the words into themes, boilerplate and each book's own.")
    show_topics(model.topics, words=8)

    print("\n2. A fifth of the books lose all their saves. Who finds their readers?")
    train, test = data.split("cold_items")
    scores = {
        name: Recommender(name, factors=len(THEMES)).fit(train).evaluate(test)
        for name in ("ctr_swb", "ials")
    }
    labels = {"ctr_swb": "ctr_swb (saves and text)", "ials": "ials (saves alone, so chance)"}
    show_table(
        ["model", *SHOWN], ([labels[name], *map(row.get, SHOWN)] for name, row in scores.items())
    )

    print("3. Books that nobody has saved yet, for three readers.")
    new_books = titles.index.difference(saves["item_id"])
    picks = model.recommend(users=saves["user_id"].unique()[:3], k=3, items=new_books)
    rows = []
    for reader, books in picks.groupby("user_id")["item_id"]:
        saved = saves.loc[saves["user_id"] == reader, "item_id"][:3]
        rows += zip([reader, "", ""], titles[saved], titles[books], strict=False)
    show_table(["reader", "has saved", "new books to recommend"], rows)


if __name__ == "__main__":
    main()
