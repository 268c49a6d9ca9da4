//! Links within the repository.

use super::*;

#[test]
fn every_relative_link_leads_to_a_file_and_its_heading() {
    let pages = Page::all();
    let fault = |page: &Page, link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { page.path() } else { page.path().with_file_name(file) };
        let is_target = |other: &&Page| same_file::is_same_file(other.path(), &target).unwrap_or(false);
        let has_anchor = |other: &Page| other.headings.iter().any(|heading| anchor_of(heading) == anchor);
        let resolves =
            target.exists() && (anchor.is_empty() || pages.iter().find(is_target).is_some_and(has_anchor));
        (!resolves).then(|| format!("{}: {link} leads nowhere", page.name))
    };

    assert_no_faults(pages.iter().flat_map(|page| {
        page.links.iter().filter(|link| !link.contains("://")).filter_map(|link| fault(page, link))
    }));
}

#[test]
fn the_readme_lists_every_page() {
    let listed = Page::read("README.md").links;
    let unlisted =
        Page::all().into_iter().filter(|page| page.name != "README.md" && !listed.contains(&page.name));

    assert_no_faults(unlisted.map(|page| format!("README.md has no link to {}", page.name)));
}

/// As GitHub makes it.
fn anchor_of(heading: &str) -> String {
    heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
}
