"""The data pipeline that walkthrough.py commits. It builds the untracked data/churn.csv."""

import pandas as pd
from call_cleaning import clean_calls

customers = pd.read_csv("data/raw.csv")
customers["support_calls"] = clean_calls(customers["support_calls"])
customers.to_csv("data/churn.csv", index=False)
