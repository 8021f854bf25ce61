//! The devices of this machine, as the plugins see them.

use omptarget_image::Family;
use omptarget_layout::{Item, Layout};
use omptarget_plugin_api::DeviceInfo;
use omptarget_plugin_api::client::Plugin;

/// In the order in which their devices are numbered.
pub const FAMILIES: [Family; 3] = [Family::Cuda, Family::Amdgpu, Family::Host];

/// The devices of a family, or why there are none.
pub fn devices(tree: &Layout, family: Family) -> Result<&'static [DeviceInfo], String> {
    let file = tree.path(Item::Plugin(family.name()));
    if !file.exists() {
        return Err(format!("the plugin {} is not installed", file.display()));
    }
    // SAFETY: the plugins were installed together with this command.
    match unsafe { Plugin::load(&tree.path(Item::PrivateDir), family.name()) } {
        Ok(plugin) if plugin.devices().is_empty() => Err("the plugin found none".into()),
        Ok(plugin) => Ok(plugin.devices()),
        Err(error) => Err(error.to_string()),
    }
}

/// The processor of each kind of GPU, without AMD's feature settings: code for it runs under any.
pub fn gpu_architectures(tree: &Layout) -> Vec<&'static str> {
    let gpus = [Family::Cuda, Family::Amdgpu]
        .into_iter()
        .flat_map(|family| devices(tree, family).unwrap_or_default());
    let mut names: Vec<_> = gpus
        .filter_map(|gpu| gpu.architecture.as_str().split(':').next())
        .collect();
    names.sort_unstable();
    names.dedup();
    names
}
