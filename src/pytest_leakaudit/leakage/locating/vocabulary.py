"""What the names of common NumPy, pandas and polars functions say about a statement.

Values decide wherever they can. These names decide when the rows of a result cannot be matched
with those of its inputs.
"""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Keep or order rows by their values.
SORTING = _names(
    "sort sort_values sort_index filter query dropna drop_nulls drop_nans drop_duplicates groupby "
    "group_by partition_by get_group"
)
JOINING = _names("concat concatenate vstack hstack r_ append extend chain")
# Return whole rows in another order, or some of them.
REORDERING = (
    SORTING
    | JOINING
    | _names(
        "take gather sample shuffle reindex merge merge_asof join join_asof head tail slice "
        "train_test_split array_split delete flip reversed sorted explode compress"
    )
)
# Forget the labels that pandas keeps for rows.
RENUMBERING = _names("reset_index ignore_index merge merge_asof")
# Move values from one row to another.
SHIFTING = _names(
    "shift roll diff pct_change bfill backfill ffill backward_fill forward_fill interpolate "
    "rolling rolling_mean rolling_sum convolve pad"
)
_COPYING = _names(
    "array asarray asanyarray ascontiguousarray copy deepcopy clone astype cast to_numpy to_list "
    "tolist to_frame to_series to_pandas from_pandas from_numpy to_dict to_dicts to_records item "
    "list tuple dict int float bool str len range zip enumerate iter next items values keys get "
    "ravel flatten reshape squeeze atleast_1d atleast_2d expand_dims column_stack stack "
    "DataFrame Series LazyFrame lazy collect col lit alias get_column select with_columns assign "
    "with_row_index drop pop insert update rename set_index reset_index set_axis add_prefix "
    "add_suffix select_dtypes iterrows itertuples iter_rows rows setdefault arange zeros ones "
    "empty full zeros_like ones_like empty_like full_like csr_matrix csr_array toarray tocsr "
    "tensor as_tensor numpy DMatrix Dataset TensorDataset DataLoader Pool SimpleNamespace Bunch "
    "check_array check_X_y column_or_1d validate_data exclude int8 int32 int64 float32 float64 "
    "open Path save savez savetxt load loadtxt dump dumps loads write read write_text read_text "
    "to_csv read_csv write_csv scan_csv to_parquet read_parquet write_parquet scan_parquet "
    "to_pickle read_pickle"
)
_ELEMENTWISE = _names(
    "abs log log1p log2 log10 exp expm1 sqrt square sign sin cos tanh round floor ceil clip isin "
    "is_in eq ne gt ge lt le isna isnull notna notnull isnan is_null is_not_null nan_to_num "
    "replace replace_strict lower upper strip to_datetime to_numeric when then otherwise"
)
# Can neither mix rows nor fit anything.
PLAIN = (REORDERING - {"sorted", "compress"}) | _COPYING | _ELEMENTWISE
# Combine their arguments cell by cell, as operators do.
COMBINING = _names("where fillna fill_null fill_nan mask add sub mul div maximum minimum then")
# Change a table in place even where their result is used.
MUTATING = _names("pop insert_column drop_in_place")
# Read only the columns that the statement spells out.
NAMING = _names("groupby group_by with_columns select assign agg pivot_table")
