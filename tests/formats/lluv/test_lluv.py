import gzip

import numpy as np
import pytest
import xarray as xr
from samples import lluv, radial_columns, vectors, write

from currentcast import read
from currentcast.core.errors import InputError
from currentcast.formats.lluv.fixed_width import read_aligned
from currentcast.formats.lluv.parsing import Header, parse_radials
from currentcast.formats.reading import read_radials

COLUMNS = radial_columns()


def parse(columns=COLUMNS, **header):
    return parse_radials(lluv(columns, **header).encode())


def assert_sees_the_flow(radials):
    angle = np.radians(radials.heading)
    assert len(radials) == len(COLUMNS["VELO"])
    np.testing.assert_allclose(
        radials.velocity, 0.2 * np.sin(angle) + 0.1 * np.cos(angle), atol=1e-5
    )
    np.testing.assert_allclose(radials.range_km, COLUMNS["RNGE"], atol=1e-3)
    np.testing.assert_allclose(radials.bearing, COLUMNS["BEAR"], atol=1e-3)


@pytest.mark.parametrize(
    "codes",
    [
        "LOND LATD VELU VELV VFLG RNGE BEAR VELO HEAD",
        "HEAD VELO BEAR RNGE LATD LOND",
        "LATD LOND VELO BEAR RNGE",
        "LOND LATD VELO",
        "LOND LATD VELU VELV",
    ],
)
def test_any_columns_in_any_order(codes):
    assert_sees_the_flow(parse({code: COLUMNS[code] for code in codes.split()}))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: text.replace("%% captions", "  %% 12 °").encode("mac-roman"),
        lambda text: text.replace("%End:", "%End").encode("utf-8-sig"),
        lambda text: text.replace("%End", "%TableStart: 2\n% 1 2\n%TableEnd: 2\n%End").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_the_ways_in_which_sites_save_a_file(tmp_path, saved):
    assert_sees_the_flow(read_radials(write(tmp_path / "any.name", saved(lluv(COLUMNS)))))


def test_a_header_is_split_at_its_first_colon_and_unknown_ones_are_kept():
    keys = Header.parse(lluv(COLUMNS, Remark="at 12:30: see http://a:1").encode()).keys
    assert keys["Remark"] == "at 12:30: see http://a:1"


@pytest.mark.parametrize(
    ("zone", "utc"),
    [
        (None, "2024-03-01T00:00"),
        ('"GMT" +0 0 "Atlantic/Reykjavik"', "2024-03-01T00:00"),
        ('"PST" -8.000 0', "2024-03-01T08:00"),
        ('"UTC+5:30" +5.5 0', "2024-02-29T18:30"),
    ],
)
def test_time_zones(zone, utc):
    assert parse(TimeZone=zone).time == np.datetime64(utc)


@pytest.mark.parametrize(("stamp", "hour"), [("16:23", "16"), ("16:30", "17"), ("16:45", "17")])
def test_a_stamp_off_the_hour_goes_to_the_nearest(stamp, hour):
    assert parse(time=f"2024-03-01 {stamp}").hour == np.datetime64(f"2024-03-01T{hour}")


def test_units_headers():
    columns = COLUMNS | {"VELO": COLUMNS["VELO"] / 100, "RNGE": COLUMNS["RNGE"] * 1000}
    assert_sees_the_flow(parse(columns, UVUnits='"m/s" 1.0', XYUnits='"m" 1.0'))


def test_a_lera_header():
    radials = parse(
        TableType="LLUV RDL_HFR_DP_LERA_v1",
        PatternType=None,
        patternType="meas",
        RangeResolutionKMeters=None,
        RangeResolutionMeters="420.0",
    )
    assert (radials.pattern, radials.range_step_km) == ("measured", 0.42)


def test_a_filled_velocity_drops_its_row_and_a_filled_error_does_not():
    first = np.arange(len(COLUMNS["VELO"])) == 0
    assert len(parse(COLUMNS | {"ETMP": 999.0 * first})) == first.size
    assert len(parse(COLUMNS | {"VELO": np.where(first, 999, COLUMNS["VELO"])})) == first.size - 1


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ({"TimeStamp": "2024 13 01 00 00 00"}, "%TimeStamp"),
        ({"TimeZone": '"PST"'}, "%TimeZone"),
        ({"Origin": None}, "%Origin"),
        ({"Site": None}, "%Site"),
        ({"TableRows": 500}, "cut short"),
        ({"TableColumnTypes": "LOND LATD VELO"}, "rows have 9 columns"),
        ({"UVUnits": '"furlongs"'}, "%UVUnits"),
    ],
)
def test_a_bad_header_is_named_with_the_file(tmp_path, header, cause):
    with pytest.raises(InputError, match=f"bad.ruv: .*{cause}"):
        read(write(tmp_path / "bad.ruv", lluv(COLUMNS, **header)))


def test_no_part_of_a_file_passes_for_the_whole():
    text = lluv(COLUMNS).encode()
    for length in [*range(0, len(text) - 20, 97), *range(len(text) - 20, len(text) - 2)]:
        with pytest.raises(InputError):
            parse_radials(text[:length])


def test_totals_with_their_flags_errors_and_counts(tmp_path):
    columns = {
        "LOND": [-30, -30.1, -30.2],
        "LATD": [40, 40, 40],
        "VELU": [10, 20, 30],
        "VELV": [-5, -6, -7],
        "VFLG": [0, 16, 128 + 64],
        "UQAL": [2, 999, 4],
        "S1CN": [3, 4, 5],
        "S2CN": [1, 0, 2],
    }
    text = lluv(columns, FileType='LLUV tots "CurrentMap"', TableType="LLUV TOT4")
    totals = read(write(tmp_path / "a.ruv", text)).isel(time=0)
    assert totals.attrs["kind"] == "totals"
    np.testing.assert_allclose(vectors(totals), [0.1 - 0.05j, 0.2 - 0.06j, 0.3 - 0.07j], 1e-6)
    np.testing.assert_allclose(totals["u_error"], [0.02, np.nan, 0.04], 1e-6)
    assert totals["provider_flag"].values.tolist() == [1, 3, 4]
    assert totals["n_sites"].values.tolist() == [2, 1, 2]


def test_radials_of_the_european_node_point_away_and_carry_its_flags(tmp_path):
    def polar(values, **attrs):
        return (("BEAR", "RNGE"), np.reshape(values, (13, 8)), attrs)

    flags = np.resize([1, 2, 3, 4], 104)
    dataset = xr.Dataset(
        {
            "RDVA": polar(-COLUMNS["VELO"] / 100, units="m s-1"),
            "QCflag": polar(flags),
            "LATITUDE": polar(COLUMNS["LATD"]),
            "LONGITUDE": polar(COLUMNS["LOND"]),
            "SLTR": ("MAXSITE", [40.0, np.nan]),
            "SLNR": ("MAXSITE", [-30.3, np.nan]),
        },
        {"TIME": ("TIME", [27088.0], {"units": "days since 1950-01-01T00:00:00Z"})},
        {"platform_code": "HFR-Azores-WEST"},
    )
    radials = read_radials(write(tmp_path / "a.nc", dataset))
    assert_sees_the_flow(radials)
    assert (radials.site, radials.time) == ("WEST", np.datetime64("2024-03-01"))
    assert radials.provider_flag[:4].tolist() == [1, 1, 4, 4]


def test_the_fast_parser_gives_the_bits_of_float_or_declines():
    rng, taken = np.random.default_rng(0), 0
    for _ in range(600):
        table = rng.normal(size=(4, 3)) * 10.0 ** rng.integers(-2, 4)
        lines = (f"{a:13.{rng.integers(5)}f}{b:9.0f}{c:15.7f}\n" for a, b, c in table)
        text = bytearray("".join(lines).encode())
        if rng.random() < 0.7:
            text[rng.integers(len(text))] = rng.choice(list(b" -.+e5x\t"))
        whole_lines = text.count(b"\n") == len(table)  # the caller counts a row's columns
        if whole_lines and (values := read_aligned(bytes(text), [0, 1, 2])) is not None:
            taken += 1
            assert values.T.ravel().tolist() == [float(word) for word in text.split()]
    assert taken > 200
