import runpy
import zlib
from pathlib import Path

from skactive import TimeSeriesFeatures, feature_catalogue
from skactive.timeseries.catalogue import CATALOGUE_VERSION


def test_the_catalogue_is_broad_and_its_columns_are_distinct():
    table = feature_catalogue()
    columns = TimeSeriesFeatures().fit([[0]]).get_feature_names_out()
    assert len(table) >= 89
    assert (table["source"] == "tsfresh").sum() >= 50
    assert len(set(columns)) == len(columns) == table["columns"].sum()


def test_new_columns_need_a_new_version():
    """Stored meta models are keyed by these names."""
    columns = TimeSeriesFeatures().fit([[0]]).get_feature_names_out()
    assert (CATALOGUE_VERSION, zlib.crc32(" ".join(columns).encode())) == (2, 3382401952)


def test_the_catalogue_page_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "catalogue_page.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["render"](), "run python docs/catalogue_page.py"
