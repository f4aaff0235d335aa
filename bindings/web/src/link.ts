// Writes and reads a profile in the URL's fragment, which a browser never sends: `#profile=NAME`, or `#toml=TEXT`.

import type { Choice } from "./types";

/**
 * Gives the fragment for a profile. `length` comes first, so that a link which a chat cut short cannot pass for a
 * profile with fewer rules.
 */
export function fragmentOf(choice: Choice): string {
  if (!choice) return "";
  const entries = "name" in choice ? { profile: choice.name } : { length: `${choice.text.length}`, toml: choice.text };
  // Markdown would take a star for emphasis.
  return `#${new URLSearchParams(Object.entries(entries)).toString().replaceAll("*", "%2A")}`;
}

/** Gives the profile that a link names, or as a string why the link cannot be read. No part of a link is ignored. */
export function choiceIn({ hash: fragment, search }: Location): Choice | string {
  const entries = new URLSearchParams(fragment.slice(1));
  const [name, text, length] = ["profile", "toml", "length"].map((key) => entries.get(key));
  const keys = [...entries.keys()].sort().join();
  if (keys === "") return /[?&](profile|toml)=/.test(search) ? "it has a `?` where it should have a `#`" : null;
  if (keys === "profile") return { name: name ?? "" };
  if (keys === "toml" || (keys === "length,toml" && `${text?.length}` === length)) return { text: text ?? "" };
  if (keys === "length" || keys === "length,toml") return "it was cut short or changed on its way here";
  if (!/[=&]/.test(fragment)) return { name: keys };
  return "it should end in one `#profile=NAME`, or in `#toml=` and a percent-encoded profile";
}
