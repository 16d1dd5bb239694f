// The installed methods, the galleries, the skeleton and the limits; see `build_page_config` in routes/page.py.
import { fetchJson } from "./http.js";

export const config = await fetchJson("config");
export const OWN_PHOTOS = "my photos";
export const OWN_ZIP = "my zip";
export const PAGE_SIZE = 12;
