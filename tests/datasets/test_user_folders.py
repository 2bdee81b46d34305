import numpy as np
import pytest
from PIL import Image

from disbench.datasets import DataError, UserData, load_dataset

TABLE = "file,shape,size\na.png,oval,10\nb.png,carré,2.5\nc.png,oval,-1\nd.png,carré,10\n"


@pytest.fixture
def folder(tmp_path, empty_home):
    """a.png to d.png, in the greys 10 to 40."""
    folder = tmp_path / "my data"
    (folder / "images").mkdir(parents=True)
    for number, name in enumerate("abcd", start=1):
        Image.new("L", (6, 4), 10 * number).save(folder / "images" / f"{name}.png")
    (folder / "images" / "._a.png").write_text("macOS leaves these behind")
    return folder


def greys(dataset):
    return dataset.images(slice(None))[:, 0, 0, 0].tolist()


def lines(change):
    return "".join(change(k, line) + "\n" for k, line in enumerate(TABLE.splitlines()))


@pytest.mark.parametrize(
    "content",
    [
        TABLE.encode(),
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        TABLE.replace("\n", "\r").encode("cp1252"),
        TABLE.replace(",", "\t").encode("utf-16"),
        ("sep=;\n" + TABLE.replace(",", ";").replace("2.5", "2,5")).encode(),
        TABLE.replace("2.5", '"2,5"').replace("-1", "−1").encode(),
        TABLE.replace("10", '"1,000.5"').encode(),
        ("My factors, version 2\n,,\n" + TABLE.replace("\n", ",,\n\n") + "# the end").encode(),
        TABLE.replace("oval,-1", "Oval,-1").encode(),
        TABLE.replace(",", " , ").encode(),
        lines(lambda k, line: f"{k or ''},{line}").encode(),
        lines(lambda k, line: f"{line} px" if k else f"# {line}").encode(),
        lines(lambda k, line: f"C:\\me\\images\\{line}" if k else line).encode(),
        lines(lambda k, line: "{1},{2},./images/{0}".format(*line.split(","))).encode(),
    ],
)
def test_tables_as_people_save_them(folder, content):
    (folder / "labels.csv").write_bytes(content)
    dataset = load_dataset(folder)
    assert (dataset.info.factor_names, dataset.info.categorical) == (("shape", "size"), (0,))
    assert dataset.factors.tolist() == [[0, 1], [0, 2], [1, 0], [1, 2]]
    assert greys(dataset) == [20, 40, 30, 10]
    assert UserData(path=folder).factor_values()["shape"] == ["carré", "oval"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "the file is empty"),
        (TABLE.replace("png", "jpg"), "No row .* names an image"),
        (TABLE.partition("\n")[2], "line 1: no header"),
        (TABLE.replace("a.png", "z.png"), "line 2: 'z.png' does not name one image"),
        (TABLE.replace("a.png", "a"), "line 2: 'a' does not name one image"),
        (TABLE.replace("size\n", "size\n,,px\n"), "line 2: '' does not name"),
        (TABLE + "Total,,21.5", "line 6: 'Total' does not name"),
        (TABLE.replace("c.png", "a.png"), "line 4: .*also on line 2"),
        (TABLE.replace("c.png,oval,-1\n", ""), "no row for 1 of the images, such as images/c.png"),
        (TABLE.replace("2.5", "big"), "line 3, column 'size': 'big' is not a number"),
        (TABLE.replace("2.5", "2,5"), "line 3: 4 cells under a header of 3"),
        (TABLE.replace("2.5", '"2,500"'), "line 3, .*may separate thousands"),
        (TABLE.replace(",", ";").replace("2.5", "2.500"), "line 3, .*may separate thousands"),
        (TABLE.replace("size", "shape"), "column 3 needs a name of its own"),
    ],
)
def test_bad_tables_are_refused_with_the_line(folder, table, message):
    (folder / "labels.csv").write_text(table, encoding="utf-8")
    with pytest.raises(DataError, match=message):
        load_dataset(folder)


def test_an_empty_cell_or_n_a_is_a_missing_label(folder):
    table = TABLE.replace("2.5", "").replace("oval,-1", "N/A,-1")
    (folder / "labels.csv").write_text(table, encoding="utf-8")
    dataset = load_dataset(folder)
    labels = dict(zip(greys(dataset), dataset.factors.tolist(), strict=True))
    assert labels == {10: [1, 1], 20: [0, -1], 30: [-1, 0], 40: [0, 1]}


def test_a_path_to_the_table_chooses_images_and_factors_chooses_columns(folder):
    (folder / "labels.csv").write_text(TABLE, encoding="utf-8")
    (folder / "some.csv").write_text("file,size,note\nd.png,1,\na.png,2,blurred\n")
    with pytest.raises(DataError, match="several tables"):
        load_dataset(folder)
    assert greys(load_dataset(folder / "some.csv", factors=["size"])) == [40, 10]


def test_a_name_that_fits_two_images_is_refused(folder):
    (folder / "other").mkdir()
    Image.new("L", (6, 4)).save(folder / "other" / "b.png")
    (folder / "labels.csv").write_text(TABLE, encoding="utf-8")
    with pytest.raises(DataError, match=r"'b.png' does not name one image"):
        load_dataset(folder / "labels.csv")


def test_a_folder_without_a_table_is_unlabelled_and_edits_are_noticed(folder):
    assert greys(load_dataset(folder)) == [10, 20, 30, 40]
    assert load_dataset(folder).info.image_shape == (4, 6, 1)
    Image.new("RGBA", (6, 4), (7, 8, 9, 255)).save(folder / "images" / "b.png")
    assert load_dataset(folder).images([0, 1])[:, 0, 0].tolist() == [[10, 10, 10], [7, 8, 9]]
    Image.new("RGBA", (6, 4), (7, 8, 9, 0)).save(folder / "images" / "b.png")
    assert load_dataset(folder).images([0, 1])[:, 0, 0, 3].tolist() == [255, 0]


def test_images_of_different_sizes_need_a_resolution(folder):
    Image.new("L", (9, 9), 99).save(folder / "images" / "d.png")
    with pytest.raises(DataError, match=r"d.png is 9 × 9. Set resolution"):
        load_dataset(folder)
    assert greys(load_dataset(folder, resolution=4)) == [10, 20, 30, 99]


def test_sixteen_bit_images_are_not_clipped(folder):
    for number, name in enumerate("abcd"):
        pixels = np.full((4, 4), 257 * 80 * number, np.uint16)
        Image.fromarray(pixels).save(folder / "images" / f"{name}.png")
    with pytest.raises(DataError, match="Set pixel_range"):
        load_dataset(folder)
    assert greys(load_dataset(folder, pixel_range=(0, 65535))) == [0, 80, 160, 240]


def test_a_broken_image_is_named(folder):
    (folder / "images" / "c.png").write_text("not a picture")
    with pytest.raises(DataError, match=r"c.png.*Replace or remove"):
        load_dataset(folder)


SORTED_GREYS = [20, 40, 30, 10]


@pytest.mark.parametrize(
    ("sheet", "table", "path", "settings"),
    [
        ("my data/a.csv", TABLE.replace(".png", ""), "my data", {}),
        ("my data/meta/a.csv", TABLE, "my data", {"labels": "meta/a.csv"}),
        ("beside.csv", TABLE, "my data", {"labels": "beside.csv"}),
        (
            "my data/meta/a.csv",
            lines(lambda k, x: "../images/" * (k > 0) + x),
            "my data/meta/a.csv",
            {},
        ),
        ("my data/a.txt", "4\n" + TABLE.replace(",", "  ")[4:], "my data/a.txt", {}),
        ("my data/a.csv", TABLE, "my data", {"factors": ["SHAPE", "Size"]}),
    ],
)
def test_sheets_wherever_they_are_kept(sheet, table, path, settings, folder, tmp_path):
    (tmp_path / sheet).parent.mkdir(exist_ok=True)
    (tmp_path / sheet).write_text(table, encoding="utf-8")
    dataset = load_dataset(tmp_path / path, **settings)
    assert (greys(dataset), dataset.info.factor_names) == (SORTED_GREYS, ("shape", "size"))


def test_images_with_one_stem_are_told_apart_or_refused(folder):
    Image.new("L", (6, 4), 99).save(folder / "images" / "b.bmp")
    (folder / "a.csv").write_text(TABLE.replace(".png", ""), encoding="utf-8")
    with pytest.raises(DataError, match=r"'b' .* Write images/b.bmp or images/b.png"):
        load_dataset(folder)
    (folder / "a.csv").write_text(TABLE + "b.bmp,oval,3\n", encoding="utf-8")
    assert greys(load_dataset(folder)) == [20, 40, 30, 99, 10]


def test_sub_folders_are_factors_on_request(tmp_path, empty_home, caplog):
    for number, name in enumerate(["dog/old", "cat/young", "cat/old", "dog/young"]):
        (tmp_path / "pets" / name).mkdir(parents=True)
        Image.new("L", (4, 4), 10 + number).save(tmp_path / "pets" / name / "1.png")
    assert load_dataset(tmp_path / "pets").factors.shape == (4, 0)
    assert "set factors to [folder]" in caplog.text
    levels = load_dataset(tmp_path / "pets", factors=["folder_1", "folder_2"])
    assert (greys(levels), levels.factors.tolist()) == (
        [12, 11, 10, 13],
        [[0, 0], [0, 1], [1, 0], [1, 1]],
    )
    assert load_dataset(tmp_path / "pets", factors=["folder"]).info.factor_sizes == (4,)


def test_nothing_is_left_out_in_silence(folder, caplog):
    (folder / "images" / "e.heic").write_text("")
    (folder / "a.csv").write_text("file,is_a,is_b,lot\na.png,1,0,7\nb.png,0,1,7\nc.png,0,1,7\n")
    spec = UserData(path=folder, labels="a.csv")
    assert spec.summary() == ("3 images; is (2); ignored: lot, images/d.png, images/e.heic")
    assert "such as images/d.png. They are left out" in caplog.text
    assert "one-hot" in caplog.text


def test_a_folder_equals_the_same_data_in_a_file(tmp_path, grid, empty_home):
    images, factors = grid
    np.savez(tmp_path / "data.npz", images=images, factors=factors, factor_names=list("abc"))
    rows = ["image,a,b,c"]
    for number in reversed(range(60)):
        Image.fromarray(images[number]).save(tmp_path / f"{number}.png")
        rows.append(",".join([f"{number}.png", *map(str, factors[number])]))
    (tmp_path / "factors.csv").write_text("\n".join(rows))
    assert (
        UserData(path=tmp_path).fingerprint() == UserData(path=tmp_path / "data.npz").fingerprint()
    )
