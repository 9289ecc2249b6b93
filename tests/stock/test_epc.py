import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagrover.stock.epc import check_digit, decode_sgtin, encode_sgtin


def test_the_example_of_the_tag_data_standard():
    sgtin = decode_sgtin("3074257BF7194E4000001A85")
    assert sgtin.uri == "urn:epc:id:sgtin:0614141.812345.6789"
    assert sgtin.gtin == "80614141123458"


@given(st.integers(0, 10**13 - 1), st.integers(0, 2**38 - 1), st.integers(6, 12), st.integers(0, 7))
def test_decoding_undoes_encoding(number, serial, company_digits, filter_value):
    gtin = f"{number:013}" + check_digit(f"{number:013}")
    sgtin = decode_sgtin(encode_sgtin(gtin, serial, company_digits, filter_value))
    assert (sgtin.gtin, sgtin.serial, len(sgtin.company)) == (gtin, serial, company_digits)


@pytest.mark.parametrize(
    "epc", ["E200001A04110173104096CE", "3074257BF7194E40", "307C257BF7194E4000001A85", "3077FFFFFFFFFFC000001A85"]
)
def test_other_schemes_and_impossible_fields_are_no_sgtin(epc):
    assert decode_sgtin(epc) is None


def test_agrees_with_a_real_reader(data):
    with (data / "rfid/gs1/sgtin96-pairs.csv").open() as file:
        rows = list(csv.DictReader(file))
    ours = [f"{(sgtin := decode_sgtin(row['epc_hex'])).gtin}-{sgtin.serial}".lstrip("0") for row in rows]
    assert ours == [row["reader_decoded"].lstrip("0") for row in rows]
