//! The recipes of `docs/what-to-scale-on.md`, taken from the page.

use tidegauge_lab::checkout;

pub struct Recipe {
    pub config: String,
    pub hpa: String,
}

impl Recipe {
    /// The first two blocks of YAML under this heading.
    pub fn under(heading: &str) -> Self {
        let page = std::fs::read_to_string(checkout().join("docs/what-to-scale-on.md")).unwrap();
        let section = page.split("\n## ").find(|section| section.starts_with(heading)).expect("the heading");
        let mut blocks = section.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
        Self { config: blocks.next().expect("a config").into(), hpa: blocks.next().expect("an HPA").into() }
    }
}
