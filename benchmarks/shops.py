"""Generated tables of a shop, whose customers leave by a known rule."""

import numpy as np
import polars as pl


def shop(customers, orders_each=5, noise=0.0, seed=0):
    """A customer has churned after a large order by card, or with the plan `trial`. Popular products are hubs."""
    random = np.random.default_rng(seed)
    count, products = customers * orders_each, max(customers // 20, 12)
    ids, owners = pl.Series([f"c{n:07}" for n in range(customers)]), random.integers(customers, size=count)
    fame = random.pareto(1.2, products) + 1
    joined = np.datetime64("2020-01-01") + random.integers(1000, size=customers)
    order = pl.DataFrame({
        "id": [f"o{n:07}" for n in range(count)], "customer_id": ids.gather(owners),
        "product_id": [f"p{n}" for n in random.choice(products, count, p=fame / fame.sum())],
        "amount": random.gamma(2, 30, count).round(1), "paid_by": random.choice(["card", "cash", "bill"], count),
        "placed": joined[owners] - random.integers(1, 300, size=count),
    })  # fmt: skip
    plan = random.choice(["trial", "basic", "gold"], customers, p=[0.15, 0.6, 0.25])
    large = order.filter(pl.col("amount") > 100, paid_by="card")["customer_id"]
    churned = (ids.is_in(large.implode()).to_numpy() | (plan == "trial")) ^ (random.random(customers) < noise)
    spent = np.bincount(owners, order["amount"], customers)
    first, second = (ids.gather(random.integers(customers, size=customers)) for _ in range(2))
    return {
        "customer": pl.DataFrame(
            {
                "id": ids,
                "plan": plan,
                "age": random.integers(18, 80, customers),
                "joined": joined,
                "churned": np.where(churned, "gone", "stays"),
            }
        ),
        "order": order,
        "product": pl.DataFrame(
            {"id": [f"p{n}" for n in range(products)], "aisle": random.choice(list("abcd"), products)}
        ),
        "referred": pl.DataFrame(
            {"customer_id": first, "friend_id": second, "bonus": random.integers(2, size=customers)}
        ),
    }, spent
