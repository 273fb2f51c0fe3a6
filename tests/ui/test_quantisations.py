from playwright.sync_api import expect


def test_a_folder_offers_its_files_and_only_the_ticked_ones_will_run(app, page, tmp_path):
    (folder := tmp_path / "files").mkdir()
    for name in ("tiny-Q8_0.gguf", "tiny-Q4_K_M.gguf", "notes.txt"):
        (folder / name).touch()
    page.goto(app().url)
    page.locator("#models .remove-all").click()
    page.locator("#models input").fill(str(folder))
    page.locator("#models input").press("Enter")
    page.locator("#models input").blur()
    ticks, chosen = page.locator("#quantisations"), page.locator("#models .token:not(.remove-all)")
    expect(ticks.get_by_role("checkbox")).to_have_count(2)

    ticks.get_by_label("Q8_0").check()
    expect(chosen).to_contain_text(["tiny-Q8_0.gguf"])
    expect(chosen).to_have_count(1)
    ticks.get_by_label("Q8_0").uncheck()
    expect(chosen).to_have_count(0)
