"""The words and inflection tables of the demo corpus. Every list is in descending order of frequency."""

from typing import NamedTuple


class Entry(NamedTuple):
    """The forms of an English word, and those of each German synonym."""

    english: list[str]
    german: list[list[str]]


def _parse_entries(text: str) -> list[Entry]:
    """Parse `english forms = german forms | forms of a synonym; next entry`."""
    sides = (entry.split("=") for entry in text.split(";"))
    return [Entry(english.split(), [forms.split() for forms in german.split("|")]) for english, german in sides]


# singular plural = singular plural gender
NOUNS = {
    "person": _parse_entries("""
        man men = Mann Männer m; woman women = Frau Frauen f | Dame Damen f; child children = Kind Kinder n;
        friend friends = Freund Freunde m; teacher teachers = Lehrer Lehrer m; girl girls = Mädchen Mädchen n;
        doctor doctors = Arzt Ärzte m | Doktor Doktoren m; sister sisters = Schwester Schwestern f;
        brother brothers = Bruder Brüder m; guest guests = Gast Gäste m | Besucher Besucher m;
        daughter daughters = Tochter Töchter f; son sons = Sohn Söhne m; aunt aunts = Tante Tanten f;
        boss bosses = Chef Chefs m; cook cooks = Koch Köche m; baker bakers = Bäcker Bäcker m;
        queen queens = Königin Königinnen f; king kings = König Könige m"""),
    "thing": _parse_entries("""
        book books = Buch Bücher n; car cars = Auto Autos n | Wagen Wagen m; bag bags = Tasche Taschen f;
        picture pictures = Bild Bilder n | Foto Fotos n; table tables = Tisch Tische m;
        letter letters = Brief Briefe m; box boxes = Kiste Kisten f | Schachtel Schachteln f;
        key keys = Schlüssel Schlüssel m; bottle bottles = Flasche Flaschen f;
        bicycle bicycles = Fahrrad Fahrräder n | Rad Räder n; chair chairs = Stuhl Stühle m;
        lamp lamps = Lampe Lampen f; ball balls = Ball Bälle m; knife knives = Messer Messer n;
        clock clocks = Uhr Uhren f; hat hats = Hut Hüte m; flower flowers = Blume Blumen f;
        coat coats = Mantel Mäntel m; boat boats = Boot Boote n"""),
    "place": _parse_entries("""
        house houses = Haus Häuser n; garden gardens = Garten Gärten m;
        shop shops = Laden Läden m | Geschäft Geschäfte n; school schools = Schule Schulen f;
        park parks = Park Parks m; room rooms = Zimmer Zimmer n | Raum Räume m; town towns = Stadt Städte f;
        church churches = Kirche Kirchen f; village villages = Dorf Dörfer n; forest forests = Wald Wälder m;
        hotel hotels = Hotel Hotels n; factory factories = Fabrik Fabriken f"""),
}

# By the category of noun described: adjective = stem
ADJECTIVES = {
    "person": _parse_entries("""
        young = jung; old = alt; clever = klug | schlau; friendly = freundlich | nett; happy = glücklich | froh;
        tired = müd; poor = arm; rich = reich; sick = krank; strong = stark; sad = traurig; proud = stolz"""),
    "thing": _parse_entries("""
        new = neu; small = klein; red = rot; beautiful = schön | hübsch; old = alt; heavy = schwer; blue = blau;
        cheap = billig | günstig; green = grün; expensive = teur; black = schwarz; white = weiß"""),
    "place": _parse_entries("""
        big = groß; small = klein; quiet = ruhig | still; old = alt; beautiful = schön | hübsch; dark = dunkl;
        empty = leer; cold = kalt"""),
}

# By the object's category and case: infinitive, third person singular, participle. All form the perfect with "haben".
VERBS = {
    ("thing", "accusative"): _parse_entries("""
        buy buys bought = kaufen kauft gekauft; get gets got = bekommen bekommt bekommen | erhalten erhält erhalten;
        find finds found = finden findet gefunden;
        need needs needed = brauchen braucht gebraucht | benötigen benötigt benötigt;
        sell sells sold = verkaufen verkauft verkauft;
        use uses used = benutzen benutzt benutzt | verwenden verwendet verwendet;
        paint paints painted = malen malt gemalt; lose loses lost = verlieren verliert verloren;
        steal steals stolen = stehlen stiehlt gestohlen"""),
    ("person", "accusative"): _parse_entries("""
        see sees seen = sehen sieht gesehen; visit visits visited = besuchen besucht besucht;
        love loves loved = lieben liebt geliebt;
        greet greets greeted = grüßen grüßt gegrüßt | begrüßen begrüßt begrüßt;
        ask asks asked = fragen fragt gefragt; hear hears heard = hören hört gehört"""),
    ("person", "dative"): _parse_entries("""
        help helps helped = helfen hilft geholfen; thank thanks thanked = danken dankt gedankt;
        trust trusts trusted = vertrauen vertraut vertraut | trauen traut getraut"""),
    ("", ""): _parse_entries("""
        work works worked = arbeiten arbeitet gearbeitet;
        talk talks talked = sprechen spricht gesprochen | reden redet geredet;
        sleep sleeps slept = schlafen schläft geschlafen; sing sings sung = singen singt gesungen;
        laugh laughs laughed = lachen lacht gelacht"""),
}

# plural singular = plural singular
AUXILIARIES = _parse_entries(
    "have has = haben hat; will will = werden wird; can can = können kann; must must = müssen muss"
)
PRONOUNS = _parse_entries("he = er; she = sie; we = wir")
ADVERBS = _parse_entries("today = heute; again = wieder | erneut; now = jetzt | nun; sometimes = manchmal")
COORDINATORS = _parse_entries("and = und; but = aber | doch; or = oder")
SUBORDINATORS = _parse_entries(
    "because = weil | da; if = wenn | falls; although = obwohl; while = während; until = bis"
)

# English, German, the category of noun that follows, its case
PREPOSITIONS = [
    ("in", "in", "place", "dative"),
    ("with", "mit", "person", "dative"),
    ("for", "für", "person", "accusative"),
    ("near", "bei", "place", "dative"),
    ("behind", "hinter", "place", "dative"),
    ("without", "ohne", "thing", "accusative"),
    ("beside", "neben", "person", "dative"),
]
CONTRACTIONS = {("in", "dem"): "im", ("bei", "dem"): "beim"}

# English, the German stem, its declension; by whether the noun is plural. The first three of each are definite.
DETERMINERS = {
    False: [("the", "", "der"), ("my", "mein", "ein"), ("this", "dies", "dieser"), ("a", "ein", "ein")],
    True: [("the", "", "der"), ("our", "unser", "ein"), ("these", "dies", "dieser"), ("two", "zwei", "none")],
}


def _parse_declension(*rows: str) -> dict[tuple[str, str], str]:
    """Return the endings by (case, gender), where the gender `p` is the plural and `-` is no ending."""
    return {
        (case, gender): ending.strip("-")
        for case, row in zip(("nominative", "accusative", "dative"), rows, strict=True)
        for gender, ending in zip("mfnp", row.split(), strict=True)
    }


ENDINGS = {
    "der": _parse_declension("der die das die", "den die das die", "dem der dem den"),
    "dieser": _parse_declension("er e es e", "en e es e", "em er em en"),
    "ein": _parse_declension("- e - e", "en e - e", "em er em en"),
    "none": _parse_declension("- - - -", "- - - -", "- - - -"),
    "weak": _parse_declension("e e e en", "en e e en", "en en en en"),
}

_FIRST = "Ba Do Fe Gi Ha Jo Ka Lu Mi Na Pe Ro Sa Ti Va Zu Bre Kli Tra Sto"
_MIDDLE = "la ri mo ne vi da ko su te bi ga lo me ni ra fu do ke pa zi"
_LAST = "n na l lia s sa m mir k ka r ra nd no x ta th va d lo"
_NAMES = [a + b + c for a in _FIRST.split() for b in _MIDDLE.split() for c in _LAST.split()]
NAMES = [_NAMES[rank * 2741 % len(_NAMES)] for rank in range(len(_NAMES))]  # a stride, so frequent names differ
