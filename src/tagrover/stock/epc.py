"""SGTIN-96, the EPC of a trade item, as the GS1 EPC Tag Data Standard lays it out."""

from typing import NamedTuple

_HEADER = "30"
_SERIAL_BITS = 38
_PRODUCT_BITS = 44  # shared by the company prefix and the item reference
_ITEM_BITS = (4, 7, 10, 14, 17, 20, 24)  # by partition; partition 0 has a prefix of 12 digits, and 6 one of 6


class Sgtin(NamedTuple):
    company: str
    item: str  # the GTIN's indicator digit, then its item reference
    serial: int

    @property
    def gtin(self) -> str:
        """All 14 digits."""
        body = self.item[0] + self.company + self.item[1:]
        return body + check_digit(body)

    @property
    def uri(self) -> str:
        return f"urn:epc:id:sgtin:{self.company}.{self.item}.{self.serial}"


def check_digit(body: str) -> str:
    """The last digit of the GTIN whose other digits are `body`."""
    return str(-(3 * sum(map(int, body[::-2])) + sum(map(int, body[-2::-2]))) % 10)


def decode_sgtin(epc: str) -> Sgtin | None:
    """The fields of an EPC in hex, or None if it is no valid SGTIN-96."""
    if len(epc) != 24 or not epc.startswith(_HEADER):
        return None
    rest, serial = divmod(int(epc, 16), 1 << _SERIAL_BITS)
    rest, product = divmod(rest, 1 << _PRODUCT_BITS)
    partition = rest & 7
    if partition >= len(_ITEM_BITS):
        return None
    company, item = divmod(product, 1 << _ITEM_BITS[partition])
    sgtin = Sgtin(str(company).zfill(12 - partition), str(item).zfill(1 + partition), serial)
    return sgtin if len(sgtin.company) + len(sgtin.item) == 13 else None


def encode_sgtin(gtin: str, serial: int, company_digits: int = 7, filter_value: int = 1) -> str:
    """The EPC, in upper-case hex, of one item of a GTIN of 8 to 14 digits. Filter 1 is a point-of-sale item."""
    if not (6 <= company_digits <= 12 and 0 <= serial < 1 << _SERIAL_BITS and 0 <= filter_value < 8):
        raise ValueError("an SGTIN-96 has a company prefix of 6 to 12 digits, a 38-bit serial and a 3-bit filter")
    gtin, partition = gtin.zfill(14), 12 - company_digits
    company, item = int(gtin[1 : 1 + company_digits]), int(gtin[0] + gtin[1 + company_digits : 13])
    product = company << _ITEM_BITS[partition] | item
    return f"{_HEADER}{((filter_value << 3 | partition) << _PRODUCT_BITS | product) << _SERIAL_BITS | serial:022X}"
